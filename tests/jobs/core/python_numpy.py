#!/usr/bin/python3
"""Linear algebra, large arrays and a mapped file."""
import numpy

matrix = numpy.random.default_rng(1).random((200, 200))
print(numpy.allclose(matrix @ numpy.linalg.inv(matrix), numpy.eye(200)))
print(numpy.arange(20_000_000).sum())

numpy.save("matrix.npy", matrix)
mapped = numpy.load("matrix.npy", mmap_mode="r+")
mapped *= 2
mapped.flush()
print(round(float(numpy.load("matrix.npy").sum()), 3))
