"""What would raise the limit: more rows, other columns or better labels?"""
