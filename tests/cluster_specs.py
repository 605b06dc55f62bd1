"""A small language for the cluster model's tests, with the 24 clusters of Davidson (2006)."""

from pathlib import Path

import phonlang
from phonlang import clusters

_SECOND = {"f": "kmnpst", "s": "fkmnpt", "v": "bdgmnz", "z": "bdgmnv"}
CLUSTERS = [first + second for first, seconds in _SECOND.items() for second in seconds]
GRAMMAR = """features {
  p [-syl -son -cont -voice place=lab]
  t [-syl -son -cont -voice place=cor]
  k [-syl -son -cont -voice place=dor]
  b [-syl -son -cont +voice place=lab]
  d [-syl -son -cont +voice place=cor]
  g [-syl -son -cont +voice place=dor]
  f [-syl -son +cont -voice place=lab]
  s [-syl -son +cont -voice place=cor]
  v [-syl -son +cont +voice place=lab]
  z [-syl -son +cont +voice place=cor]
  m [-syl +son -cont +voice place=lab]
  n [-syl +son -cont +voice place=cor]
  ə [+syl -low]
  a [+syl +low]
}
class C = [-syl]
class V = [+syl]
length { 2 = 1, 3 = 2, 4 = 2, 5 = 1 }
constraint 1.5 = *# {f v z} C
constraint 0.7 = *# v C
constraint 0.8 = *[αplace][αplace]
constraint 0.5 = *[+cont][+cont]
"""
EPENTHESIS = """scale place = [place=lab], [place=cor], [place=dor]
candidate epenthesis {
  rule = ∅ -> ə / C _ C
  cue front-to-back = rising place
  cue formants = [+son]
  cue voiced = [+voice]
}
"""
STIMULI = f"stimuli = {', '.join(CLUSTERS)}\n"
WEIGHT_NAMES = [f"epenthesis {name}" for name in ("base", "front-to-back", "formants", "voiced")]


def load_cluster_spec(settings, grammar=GRAMMAR):
    """Load `grammar` with a `clusters` section that contains `settings`."""
    return phonlang.loads(f"{grammar}\nclusters {{\n{settings}\n}}")


def fit_clusters(settings, responses=None, grammar=GRAMMAR):
    return clusters.fit(load_cluster_spec(settings, grammar), responses)


def predict_with_weights(*values, exponent=1):
    """Run the epenthesis model with fixed weights, in the order of `WEIGHT_NAMES`."""
    weight_lines = "\n".join(
        f"{name} = {value}" for name, value in zip(WEIGHT_NAMES, values, strict=True)
    )
    return fit_clusters(
        f"{STIMULI}{EPENTHESIS}exponent = {exponent}\nweights {{\n{weight_lines}\n}}"
    )


def map_column(table, key_column, value_column):
    """Return a dictionary from each row's `key_column` to its `value_column`."""
    return dict(zip(table[key_column], table[value_column], strict=True))


def write_table(text):
    """Write a TSV file in the current directory. `text` has `/` between rows and `|` in them."""
    path = Path("responses.tsv").absolute()
    path.write_text(text.replace("|", "\t").replace("/", "\n"), "utf-8")
    return path
