"""One module a section of the site. Each has `pages(sources)`, which lists its files without rendering them."""
