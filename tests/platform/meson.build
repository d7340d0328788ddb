rig = static_library('rig', 'rig.c', 'tiny_guest.S', dependencies: core_dependency)
executable('trap-path', 'trap_path.c', link_with: rig, dependencies: core_dependency)
executable('platform-tests', 'platform_tests.c', link_with: rig, dependencies: core_dependency)
executable('hostile-guest', 'hostile_guest.c', include_directories: root, dependencies: dependency('threads'))
