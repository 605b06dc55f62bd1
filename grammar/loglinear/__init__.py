"""Log-linear models with bounded weights: fitting, intervals, tests and model comparison.

`likelihood` defines the model interface. `fitting` estimates the weights, `inference` computes
profile intervals and likelihood-ratio tests that respect the bounds, and `comparison` compares two
models; both use `chi_squared`. `restarts` searches a likelihood that has several maxima. `choices`
is the conditional logit likelihood over listed candidates, `hidden` sums it over hidden structures,
and `model` adds weight bounds to it for the cluster model.
"""
