import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest.mock import patch

import pytest

import phonlang
from phonlang.languages import get_bundled_paths
from phonlang.tables.array_cache import load_cached_arrays
from phonlang.tables.confinement import confine_paths, is_readable, is_writable

SENTINEL = "sentinelcontent"
INVENTORY = "features ipa { p t k f n a i ə }\n"
CLUSTERS = """clusters Toy {
  %s
  candidate epenthesis { rule = ∅ -> ə / # [-syllabic] _ [-syllabic] }
}"""
EXPERIMENT = "experiment Toy {\n %s\n models = recall\n}"
CLDF_COLUMN = {"name": "Form", "propertyUrl": "http://cldf.clld.org/v1.0/terms.rdf#form"}
FILES = {
    "toy.phon": INVENTORY + "constraint NoP 1 = *p\n",
    "words.txt": "pata\ntiki\nkapi\n",
    "ratings.tsv": "form\trating\npata\t1\ntiki\t2\nkapi\t3\n",
    "clusters.tsv": "cluster\tn\tcorrect\nfn\t9\t5\npt\t9\t3\n",
    "grammar.txt": "*[+labial]\t(tier=default)\t1\n",
    "tableaux.txt": "\t\t\tA\tB\n\t\t\tA\tB\nx\ta\t2\t1\t\n\tb\t1\t\t1\n",
    "languages.csv": "form,language\npata,north\ntiki,south\n",
    "grammar.OTGrammar": 'File type = "ooTextFile"\nObject class = "OTGrammar 2"\n'
    '<OptimalityTheory> 0 1 "A" 100 100 1 0 1 "x" 2 "a" 1 "b" 0\n',
}
# In each case, PATH stands for the path of a file.
SPECS = [
    'import "PATH"',
    'features from "PATH"',
    INVENTORY + 'lexicon from "PATH"',
    'features ipa from words\nlexicon from "PATH"',
    INVENTORY + EXPERIMENT % 'design from "PATH"',
    INVENTORY + EXPERIMENT % 'exposure from "PATH"\n test NEW = pata',
    INVENTORY + EXPERIMENT % 'exposure = pata\n test from "PATH"',
    INVENTORY + EXPERIMENT % 'exposure = pata\n test NEW from "PATH"',
    INVENTORY + EXPERIMENT % 'exposure = pata\n choice from "PATH"',
    INVENTORY + EXPERIMENT % 'exposure = pata\n test NEW = pata\n human from "PATH"',
    INVENTORY + CLUSTERS % 'stimuli from "PATH"',
    INVENTORY + CLUSTERS % 'stimuli from "clusters.tsv"\n model from "PATH"',
    INVENTORY + CLUSTERS % 'stimuli from "clusters.tsv"\n prior from "PATH"',
]
READING_COMMANDS = [
    "run PATH pata",
    "run toy.phon PATH",
    "run toy.phon pata --train PATH --baselines bigram",
    "explain toy.phon PATH",
    "derive final_devoicing PATH",
    "learn PATH words.txt -o out.phon",
    "learn ipa PATH -o out.phon",
    "learn ipa PATH --each language -o specs",
    "fit PATH",
    "fit toy.phon PATH",
    "fit grammar.OTGrammar PATH",
    "fit tableaux.txt --apply PATH",
    "fit tableaux.txt --prior PATH",
    "fit tableaux.txt --weights PATH",
    "sample toy.phon --exclude PATH",
    "sample toy.phon --match PATH",
    "sample toy.phon --legal-in PATH",
    "sample toy.phon --neighbours PATH",
    "evaluate toy.phon PATH",
    "classes PATH",
    "report toy.phon --words PATH -o report.html",
    "lint PATH",
    "lint toy.phon --words PATH",
    "fmt PATH",
    "import PATH --features toy.phon -o out.phon",
    "import grammar.txt --features PATH -o out.phon",
    "import grammar.txt --features toy.phon --tiers PATH -o out.phon",
    "export toy.phon PATH --to otsoft -o out.txt",
]
WRITING_COMMANDS = [
    "learn ipa words.txt --max-constraints 1 -o PATH.phon",
    "learn ipa languages.csv --each language --jobs 1 -o PATH",
    "fit tableaux.txt -o PATH.csv",
    "fit tableaux.txt --plot PATH.svg",
    "run toy.phon --by-segment pata --plot PATH.svg",
    "run study.phon --trials 2 --output PATH",
    "evaluate toy.phon ratings.tsv --plot PATH.svg",
    "report toy.phon -o PATH.html",
    "import grammar.txt --features toy.phon -o PATH.phon",
    "export toy.phon words.txt --to ucla -o PATH",
    "export toy.phon words.txt --to otsoft -o PATH.txt",
]


@pytest.fixture(scope="module")
def accessed_paths():
    """The paths that Python opens or lists. An audit hook cannot be removed, only disabled."""
    paths = []
    events = {"open", "os.listdir", "os.scandir", "os.mkdir"}

    def record_access(event, arguments):
        if event in events and isinstance(arguments[0], str | os.PathLike):
            paths.append(arguments[0])

    sys.addaudithook(record_access)
    yield paths
    events.clear()


@pytest.fixture
def outside(tmp_path, phon, monkeypatch):
    """A directory with the sentinel file. The working directory is its sibling `root`."""
    root, directory = tmp_path / "root", tmp_path / "root-outside"
    root.mkdir()
    directory.mkdir()
    (directory / "secret.csv").write_text(f"{SENTINEL} {{\n", "utf-8")
    monkeypatch.chdir(root)
    for name, text in FILES.items():
        Path(name).write_text(text, "utf-8")
    Path("directory_link").symlink_to(directory)
    Path("file_link.csv").symlink_to(directory / "secret.csv")
    monkeypatch.setattr(sys, "path", list(sys.path))
    with patch.dict(os.environ):
        yield directory


@pytest.fixture
def check_rejection(outside, phon, accessed_paths):
    """Return a function that checks a command line, for every way to name the sentinel file."""

    def run_command(command, path, files):
        for name, text in files.items():
            Path(name).write_text(text.replace("PATH", path), "utf-8")
        accessed_paths.clear()
        result = phon(*(word.replace("PATH", path) for word in shlex.split(command)))
        targets = [Path(path).resolve() for path in list(accessed_paths)]
        return result, any(target.is_relative_to(outside) for target in targets)

    def check(command, files=None):
        paths = [
            f"{parent}/secret.csv" for parent in (outside, "../root-outside", "directory_link")
        ]
        paths.append("file_link.csv")
        _, is_accessed = run_command(command, paths[0], files or {})
        assert is_accessed
        confine_paths(Path.cwd())
        outputs = []
        for path in paths:
            result, is_accessed = run_command(command, path, files or {})
            assert result.exit_code == 1
            assert "error[outside-workspace]" in result.output
            assert SENTINEL not in result.output
            assert not is_accessed
            outputs.append(result.output)
        (outside / "secret.csv").rename(outside / "secrets.csv")
        assert [run_command(command, path, files or {})[0].output for path in paths] == outputs

    return check


@pytest.mark.parametrize("spec", SPECS, ids=range(len(SPECS)))
def test_spec_cannot_read_outside_file(check_rejection, spec):
    check_rejection("run study.phon", {"study.phon": spec})


@pytest.mark.parametrize("command", READING_COMMANDS)
def test_argument_cannot_read_outside_file(check_rejection, command):
    check_rejection(command)


def test_lexicon_on_demand_cannot_be_outside(check_rejection):
    spec = FILES["toy.phon"] + 'lexicon from "PATH" { on demand }'
    check_rejection("fit study.phon", {"study.phon": spec})


def test_cldf_metadata_cannot_name_outside_table(check_rejection):
    metadata = json.dumps({"url": "PATH", "tableSchema": {"columns": [CLDF_COLUMN]}})
    check_rejection("run toy.phon metadata.json", {"metadata.json": metadata})


def test_linked_cldf_metadata_is_not_read(outside, phon, accessed_paths):
    Path("cldf-metadata.json").symlink_to(outside / "secret.csv")
    confine_paths(Path.cwd())
    accessed_paths.clear()
    assert phon("run", "toy.phon", "ratings.tsv").exit_code == 0
    assert "cldf-metadata.json" not in map(os.fspath, accessed_paths)


def test_outside_workbook_is_not_opened(outside, phon, accessed_paths):
    with zipfile.ZipFile(outside / "secret.xlsx", "w") as archive:
        archive.writestr("content", SENTINEL)
    Path("link.xlsx").symlink_to(outside / "secret.xlsx")
    confine_paths(Path.cwd())
    accessed_paths.clear()
    assert "error[outside-workspace]" in phon("fit", "link.xlsx").output
    assert "link.xlsx" not in map(os.fspath, accessed_paths)


@pytest.mark.parametrize("command", WRITING_COMMANDS)
def test_output_cannot_be_outside(outside, phon, command):
    study = INVENTORY + EXPERIMENT % "exposure = pata\n test NEW = pata"
    Path("study.phon").write_text(study, "utf-8")
    suffix = command.partition("PATH")[2]
    Path(f"dangling{suffix}").symlink_to(outside / f"new{suffix}")
    confine_paths(Path.cwd())
    for path in (f"{outside}/new", "../absent/new", "directory_link/new", "dangling"):
        result = phon(*(word.replace("PATH", path) for word in shlex.split(command)))
        assert "error[outside-workspace]" in result.output
    assert [path.name for path in outside.iterdir()] == ["secret.csv"]


def test_word_that_names_outside_file_remains_word(outside):
    Path("pata").symlink_to(outside / "secret.csv")
    confine_paths(Path.cwd())
    assert phonlang.load("toy.phon").score("pata")["penalty"] == [1]


def test_parent_reference_does_not_reveal_outside_directory(outside):
    confine_paths(Path.cwd())
    assert is_readable("../root/toy.phon")
    assert not is_readable("../root-outside/../root/toy.phon")
    assert not is_readable("../absent/../root/toy.phon")
    assert not is_readable("directory_link/../root/toy.phon")


def test_files_and_links_inside_root_are_usable(outside, phon):
    Path("specs").mkdir()
    Path("specs/link.phon").symlink_to("../toy.phon")
    Path("specs/main.phon").write_text('import "link.phon"\nlexicon from "../words.txt"', "utf-8")
    expected = phon("fit", "specs/main.phon").stdout
    confine_paths(Path.cwd())
    assert phon("fit", "specs/main.phon").stdout == expected != ""
    assert phon("fit", "specs/main.phon", "-o", "specs/fitted.phon").exit_code == 0
    assert phon("run", "toy.phon", "a" * 300).exit_code == 0
    assert "`words.txt`" in phon("run", "toy.phon", "word.txt").stderr


def test_bundled_languages_are_read_only(outside):
    confine_paths(Path.cwd())
    path = get_bundled_paths()["kelumi"]
    assert len(phonlang.load("kelumi").sample(3, seed=1)) == 3
    assert not is_writable(path)
    assert not is_readable(path.with_name("__init__.py"))


def test_cache_moves_under_root_unless_set(outside):
    expected = os.environ["PHON_CACHE"]
    confine_paths(Path.cwd())
    assert os.environ.pop("PHON_CACHE") == expected
    confine_paths(Path.cwd())
    load_cached_arrays("toy", [], dict)
    assert len(list(Path(".phon-workbench/cache").iterdir())) == 1

    shutil.rmtree(".phon-workbench")
    Path(".phon-workbench").symlink_to(outside)
    del os.environ["PHON_CACHE"]
    confine_paths(Path.cwd())
    load_cached_arrays("toy", [], dict)
    assert [path.name for path in outside.iterdir()] == ["secret.csv"]


def test_joblib_children_are_confined(outside):
    program = """
import os, joblib, phonlang
from phonlang.tables.confinement import confine_paths

def get_error_code(path):
    phonlang.load("toy.phon")
    try:
        phonlang.load(path)
    except phonlang.PhonError as error:
        return error.code, os.getpid()

confine_paths(".")
with open("joblib.py", "w") as file:
    file.write("raise SystemExit")
((code, process_id),) = joblib.Parallel(2)([joblib.delayed(get_error_code)("file_link.csv")])
print(code, process_id != os.getpid())
"""
    environment = os.environ | {"XDG_CACHE_HOME": str(outside)}
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert output == "outside-workspace True\n"
    assert [path.name for path in outside.iterdir()] == ["secret.csv"]
