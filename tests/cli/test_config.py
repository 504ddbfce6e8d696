"""A config file means what TOML says it means."""

import numpy as np
import pytest
from input_samples import QUERY, TRAIN, write_hdf5


@pytest.fixture
def job(tmp_path):
    """Writes a config file, and returns the command that reads it."""
    write_hdf5(tmp_path / "sets.h5", {"query": QUERY, "train": TRAIN})

    def write(text):
        (tmp_path / "job.toml").write_text(text)
        return "match2nn", "--in", "sets.h5", "--config", "job.toml"

    return write


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("[match2nn]  # note\nratio = 0.93 # why", "--ratio 0.93"),
        ("[ 'match2nn' ]\n\"max_distance\" = 1_10", "--max-distance 110"),
        ("match2nn.mutual = true\ncompare = { rtol = 3 }", "--mutual"),
        ("ratio = 0.5\nrtol = 3\n[match2nn]\nratio = 9.5e-1", "--ratio 0.95"),
        ("mutual = true\n[match2nn]\nmutual = false", ""),
        ("nearest = false\nratio = '0.950000000000000001'", "--ratio 0.950000000000000001"),
        ("", ""),
    ],
)
def test_a_file_equals_its_options(gpudist, job, text, options):
    typed = gpudist("match2nn", "--in", "sets.h5", *options.split())
    read = gpudist(*job(text))
    assert read.stdout == typed.stdout
    assert read.stderr.partition(")")[0] == typed.stderr.partition(")")[0]


@pytest.mark.parametrize("name", ["a#1.npy", "a; b.npy", "a,b.npy", "[a].npy", "it's é.npy"])
def test_names_are_whole(gpudist, tmp_path, name):
    np.save(tmp_path / name, [[0.0, 0], [3, 4]])
    (tmp_path / "job.toml").write_text(f'in = "{name}"  # the rows\n')
    assert "0,1,5" in gpudist("pairwise", "--config", "job.toml").stdout


def test_a_pipe_serves(gpudist, job):
    command = job("")[:-1]
    assert "mutual" in gpudist(*command, "/dev/stdin", stdin="mutual = true\n").stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('mutual = ""', "--mutual is true or false"),
        ('mutual = "false"', "--mutual is true or false"),
        ("device = cpu", 'device = "cpu"'),
        ("ratio = [0.5, 0.6]", "takes one value"),
        ("ratio = 2024-01-01", "no option takes this date"),
        ("max_distance = 5\nmax-distance = 6", "is set twice"),
        ("threads = 2", "cannot redefine"),
        ("mutaul = true", "has no option --mutaul"),
        ("match.ratio = 0.5", "names no subcommand"),
        ("config = 'other.toml'", "command line only"),
    ],
)
def test_mistakes_are_named_with_their_line(refused, job, line, words):
    message = refused(*job(f"threads = 1\n{line}\n"))
    assert "job.toml, line 2" in message
    assert words in message
