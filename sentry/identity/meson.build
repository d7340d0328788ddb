sources += files(
  'capabilities.c',
  'creds.c',
  'exec.c',
  'ids.c',
)
