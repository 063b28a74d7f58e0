"""The eager form of a tokenizer: Numba kernels. Importing any module here imports Numba.

Text is cut into *chunks* at places where no stage of the tokenizer looks across (`cuts`). A cache gives the
ids of a chunk that was seen before (`rows`, `cache`). Only a new chunk runs the spec's stages (`pipeline`),
each of which is compiled on its own when a tokenizer first needs it (`stages`).
"""
