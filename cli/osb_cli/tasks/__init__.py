"""What commands do, apart from parsing their arguments: the same code for every kind of resource."""
