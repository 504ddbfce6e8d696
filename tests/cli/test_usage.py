"""Mistakes on the command line."""

import pytest


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("match2n --in a.h5", "expected a subcommand (match2nn, featmatch"),
        ("--in a.h5 match2nn", "the subcommand comes first"),
        ("match2nn a.h5", "an input is given as --in a.h5"),
        ("match2nn --in a.h5 b.h5", "'b.h5' belongs to no option; see"),
        ("featmatch --in a.h5 --ration 0.8", "featmatch has no option --ration"),
        ("expdist --in a.h5 --in b.h5", "--in is given more than once"),
        ("expdist --in", "--in: 1 required"),
    ],
)
def test_the_first_mistake_is_named(refused, command, words):
    assert words in refused(*command.split())
