"""One connector for each outside service. `registry` lists them."""
