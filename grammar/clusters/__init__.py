"""The cluster model: a listener weighs each reading x of a stimulus S by Pr(S | x) · Pr(x)^γ.

`stimuli` derives the candidates and their cues, and `priors` gives Pr(x). `model` joins them
as a conditional logit, which `grammar.loglinear` fits and tests.
"""
