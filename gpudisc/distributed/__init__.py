"""All that knows Dask. Nothing here is imported until a Dask collection or client is given."""
