find_sources = 'find "$0" -name "*.[cS]" | sort'

# These tests pass bad arguments on purpose, which fortified libc would stop before they reach the kernel.
executable('syscall-tests', run_command('sh', '-c', find_sources, 'syscalls', check: true).stdout().split(),
  c_args: ['-U_FORTIFY_SOURCE', '-O1'],
  include_directories: root,
  dependencies: [dependency('threads'), cc.find_library('m')])

executable('kernel-paths', 'bench/kernel_paths.c', include_directories: root, dependencies: dependency('threads'))

check = dependency('check', required: false)
if check.found()
  executable('unit-tests', run_command('sh', '-c', find_sources, 'unit', check: true).stdout().split(),
    dependencies: [core_dependency, check])
endif

if import('fs').exists('platform/meson.build')
  subdir('platform')
endif
