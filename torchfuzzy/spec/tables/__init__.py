"""Rule tables: the matrix with a row for each term of one input, and a column for each term of another."""
