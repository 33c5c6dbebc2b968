"""The recommender for catalogs, as plain Python that does no I/O.

Read it in this order: `index`, `items`, `affinity`, `training`, `encoding`, `quality`,
`shortlists`, `recommender`.
"""
