subdir('systrap/stub')
sources += stub_image
