#!/usr/bin/python3
"""A table is written, read back and summarised."""
import numpy
import pandas

generator = numpy.random.default_rng(2)
table = pandas.DataFrame({"shop": generator.integers(5, size=200_000), "sale": generator.integers(100, size=200_000)})
table.to_csv("sales.csv.gz", index=False)
print(pandas.read_csv("sales.csv.gz").groupby("shop").sale.agg(["count", "sum", "median"]))
