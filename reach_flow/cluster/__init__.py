"""Items on Dask workers. The run still makes every decision and writes every checkpoint."""
