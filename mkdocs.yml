site_name: preproc
site_description: Text preprocessing that gives the same results on TensorFlow, JAX and torch
theme: readthedocs
nav:
  - Start: index.md
