rig = static_library('rig', 'rig.c', 'tiny_guest.S', dependencies: core_dependency)
executable('trap-path', 'trap_path.c', link_with: rig, dependencies: core_dependency)
executable('platform-tests', 'platform_tests.c', link_with: rig, dependencies: core_dependency)
executable('hostile-guest', 'hostile/entries.c', 'hostile/execve.c', 'hostile/main.c', 'hostile/memory.c',
  'hostile/orders.c',
  include_directories: root,
  dependencies: dependency('threads'),
  c_args: '-mno-red-zone',
  # Meson adds -pie, which clang calls unused beside -static-pie.
  link_args: ['-static-pie', '-Wno-unused-command-line-argument', '-Wl,--entry=hostile_entry'],
  override_options: ['b_sanitize=none'])
