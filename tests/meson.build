subdir('fuzz')
subdir('platform')
subdir('syscalls')
subdir('unit')

# These tests pass bad arguments on purpose, which a libc that is fortified by default would stop.
executable('syscall-tests', syscall_tests,
  c_args: ['-U_FORTIFY_SOURCE', '-O1'],
  include_directories: root,
  dependencies: [dependency('threads'), cc.find_library('m')])

executable('kernel-paths', 'bench/growth.c', 'bench/kernel_paths.c', 'bench/main.c',
  include_directories: root, dependencies: dependency('threads'))

executable('flood', 'endurance/flood.c', 'endurance/flood_files.c', 'endurance/flood_memory.c',
  'endurance/flood_sockets.c', 'endurance/flood_tasks.c', include_directories: root, dependencies: dependency('threads'))

executable('collector', 'snapshots/collector.c',
  c_args: ['-Os', '-ffreestanding', '-fno-stack-protector', '-mgeneral-regs-only', '-U_FORTIFY_SOURCE'],
  link_args: ['-nostdlib', '-static', '-s'], pie: false, override_options: ['b_sanitize=none'])

check = dependency('check', required: false)
if check.found()
  executable('unit-tests', unit_tests, dependencies: [core_dependency, check])
endif

if sanitized
  subdir('checked')
endif

# glacis with another body for its Sentry. It is never installed.
executable('broken-sentry', '../oci/commands/main.c', 'broken_sentry/puppet.c',
  link_args: '-Wl,--wrap=boot_run',
  dependencies: core_dependency)
