"""The files that a folder or a pattern such as `bins/*.faa` stands for."""

import glob
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from protfad_dist.common.errors import InputError
from protfad_dist.formats.text.files import COMPRESSION_SUFFIX

# Pipelines write one genome in several formats. Of the files that share a name, the one with the earliest suffix is
# read.
PROTEIN_SUFFIXES = ("faa", "pep", "aa", "fasta", "fa", "fas", "gbff", "gbk", "gb", "gpff", "embl")
DOMAIN_SUFFIXES = ("tsv", "jsonl", "json", "xml", "gff3")


def expand(paths: Iterable[Path], suffixes: Sequence[str]) -> list[Path]:
    """Each file once, in the order given; those of a folder or a pattern in order of name."""
    found: list[Path] = []
    for path in paths:
        if path.is_dir():
            found += _in_folder(path, suffixes)
        elif path.exists():
            found.append(path)
        else:
            matches = sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207 (Path.glob takes no absolute pattern)
            if not matches:
                raise InputError(f"{path}: no such file or folder")
            found += expand(matches, suffixes)
    return list(dict.fromkeys(found))


def short_names(paths: Sequence[Path]) -> list[str]:
    """The files' names, with as many of their folders as it takes to tell them apart."""
    parts = [path.absolute().parts for path in paths]
    for depth in range(1, max(map(len, parts), default=0)):
        if len({whole[-depth:] for whole in parts}) == len(set(parts)):
            return [str(Path(*whole[-depth:])) for whole in parts]
    return [str(path) for path in paths]


def companion(table: Path, candidates: Sequence[Path]) -> int | None:
    """The place of the one candidate that `table` was evidently made from; None if the paths do not tell.

    `bin2.domains.tsv` goes with `bin2.faa`, and `genome2/scan.tsv` with `genome2/proteins.faa`.
    """
    words = [_words(path) for path in candidates]
    shared = set.intersection(*words)
    telling = [of_candidate - shared for of_candidate in words]
    table_words = _words(table)
    fitting = [place for place, needed in enumerate(telling) if needed and needed <= table_words]
    longest = [place for place in fitting if all(telling[other] <= telling[place] for other in fitting)]
    return longest[0] if len(longest) == 1 else None


def _words(path: Path) -> set[str]:
    suffixes = "|".join(PROTEIN_SUFFIXES + DOMAIN_SUFFIXES)
    text = re.sub(rf"\.(?:{suffixes}){COMPRESSION_SUFFIX}$", "", str(path.absolute()).lower())
    # A number stays with the word before it, so that `bin.2` is not found in `run2/bin.1`.
    return set(re.findall(r"[^\W_]+(?:[._-]\d+(?![^\W_]))*", text))


def _in_folder(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    pattern = re.compile(rf"(.*)\.({'|'.join(suffixes)}){COMPRESSION_SUFFIX}", re.IGNORECASE)
    ranked: dict[Path, list[tuple[int, Path]]] = {}
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if (found := pattern.fullmatch(path.name)) and path.is_file() and not hidden:
            ranked.setdefault(path.with_name(found[1]), []).append((suffixes.index(found[2].lower()), path))
    if not ranked:
        raise InputError(f"{folder}: holds no file that ends in {', '.join('.' + suffix for suffix in suffixes)}")
    return [min(formats)[1] for formats in ranked.values()]
