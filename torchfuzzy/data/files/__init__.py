"""CSV, xlsx and Parquet files as blocks of text cells, and text cells as CSV."""
