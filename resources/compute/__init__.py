"""Where heavy work runs: the encoder, this process and Dask workers."""
