project('glacis', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.63',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'])

cc = meson.get_compiler('c')
if host_machine.cpu_family() != 'x86_64' or host_machine.system() != 'linux'
  error('glacis runs on x86-64 Linux only')
endif
if not cc.has_header_symbol('sys/mount.h', 'fsopen')
  error('glacis needs glibc 2.36 or later')
endif

warnings = cc.get_supported_arguments(
  '-Wconversion', '-Wshadow', '-Wformat=2', '-Wvla', '-Walloca', '-Wjump-misses-init', '-Wcast-function-type',
  '-Wmissing-prototypes', '-Wframe-larger-than=8192', '-Wno-unused-parameter')
if cc.get_id() == 'clang'
  # clang 14 takes a variable that exists for its cleanup for unused, and is stricter than gcc about harmless forms.
  warnings += ['-Wno-unused-variable', '-Wno-missing-field-initializers', '-Wno-sign-conversion']
endif
hardening = cc.get_supported_arguments(
  '-fstack-protector-strong', '-fstack-clash-protection', '-ftrivial-auto-var-init=zero', '-fno-strict-aliasing',
  '-fno-delete-null-pointer-checks')
sanitized = get_option('b_sanitize') != 'none'
trapping = []
if sanitized
  # A sanitizer's report says more than a trap. With clang, the same objects can be linked to libFuzzer.
  hardening += cc.get_supported_arguments('-fno-sanitize-recover=all', '-fsanitize=fuzzer-no-link')
else
  hardening += cc.get_supported_arguments('-fsanitize=bounds-strict', '-fsanitize=signed-integer-overflow,shift',
    '-fsanitize-undefined-trap-on-error')
  trapping = ['-fsanitize-undefined-trap-on-error'] # for the link too, where gcc makes the checks under LTO
  if get_option('optimization') != '0'
    hardening += ['-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=3']
  endif
endif
counting = []
if get_option('line_counts') != ''
  counting = ['-fprofile-instr-generate=' + get_option('line_counts')]
  hardening += [counting, '-fcoverage-mapping', '-fprofile-update=atomic', '-mllvm', '-runtime-counter-relocation']
endif
add_project_arguments('-D_GNU_SOURCE', '-DGLACIS_VERSION="@0@"'.format(meson.project_version()), warnings,
  language: 'c')
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack', language: 'c')

root = include_directories('.')
libraries = [dependency('threads'), dependency('libseccomp'), dependency('yajl'), dependency('libcap'),
  dependency('libxxhash')]

sources = []
subdir('base')
subdir('platform')
subdir('gofer')
subdir('sentry')
subdir('oci')

core = static_library('glacis', sources, c_args: hardening, include_directories: root, dependencies: libraries)
core_dependency = declare_dependency(link_with: core, compile_args: hardening, link_args: counting + trapping,
  include_directories: root, dependencies: libraries)

glacis = executable('glacis', 'oci/commands/main.c', dependencies: core_dependency, install: true)

subdir('packaging')

if get_option('tests').disable_auto_if(not get_option('werror')).allowed()
  subdir('tests')
endif
