"""The service's SQLite file. Each module has the queries of a few of its tables."""
