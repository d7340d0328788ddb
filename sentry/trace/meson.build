sources += files(
  'arguments.c',
  'details.c',
  'shapes.c',
  'strace.c',
  'symbols.c',
)
