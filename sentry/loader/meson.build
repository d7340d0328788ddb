sources += files(
  'elf_file.c',
  'layout.c',
  'loader.c',
  'script.c',
  'stack.c',
)
