import gzip
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import mvpa
from mvpa.prepare.embeddings import _distinct, _picture, image_embeddings, word_vectors

WORDS = ["the", "niño", "Dog", "word", "1984", "infinity", "dog"]
# Eighths are exact in every format; the last bytes of the first value are a space and a newline.
VECTORS = np.random.default_rng(0).integers(-40, 40, (7, 5)) / 8
VECTORS[0, 0] = np.frombuffer(b"\n \n?", "<f4")[0]
TABLE = pd.DataFrame(VECTORS, WORDS)


def lines(end="\n", space=" "):
    rows = (space.join([word, *map(str, row)]) for word, row in zip(WORDS, VECTORS, strict=True))
    return "".join(row + end for row in rows).encode()


def binary(end):
    rows = zip(WORDS, VECTORS.astype("<f4"), strict=True)
    return b"7 5\n" + b"".join(f"{word} ".encode() + row.tobytes() + end for word, row in rows)


FILES = {
    "glove.txt": lines(),
    "windows.txt": b"\xef\xbb\xbf" + lines("\r\n", "\t"),
    "fasttext.vec": b"7 5\n" + lines(" \n"),
    "word2vec.bin": binary(b"\n"),
    "packed.bin": binary(b""),
    "rows.csv": TABLE.to_csv(index_label="word").encode(),
    "bare.tsv": TABLE.to_csv(header=False, sep="\t").encode(),
    "spanish.csv": TABLE.add_prefix("d").to_csv(sep=";", decimal=",").encode(),
    "columns.csv": TABLE.T.to_csv(index=False).encode(),
    "indexed.csv": TABLE.T.to_csv().encode(),
}


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_vectors(tmp_path, name, zipped):
    path = tmp_path / (name + ".gz" * zipped)
    path.write_bytes(gzip.compress(FILES[name]) if zipped else FILES[name])
    order = [6, 1, 0, 6, 2, 3, 4, 5]
    np.testing.assert_array_equal(word_vectors(path, [WORDS[i] for i in order]), VECTORS[order])


def test_a_long_binary_file_is_read_across_buffers(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(2000, 300)).astype("<f4")
    entries = (b"w%d " % i + row.tobytes() + b"\n" for i, row in enumerate(vectors))
    (tmp_path / "v.bin").write_bytes(b"2000 300\n" + b"".join(entries))
    got = word_vectors(tmp_path / "v.bin", [f"w{i}" for i in range(2000)])
    np.testing.assert_array_equal(got, vectors)


def test_words_with_spaces_are_not_taken_for_their_first_part(tmp_path):
    (tmp_path / "g.txt").write_text("a 1 2\nat home 3 4\nat 5 6\n")
    assert word_vectors(tmp_path / "g.txt", ["at", "at home"]).tolist() == [[5, 6], [3, 4]]


def test_missing_words_are_named(tmp_path):
    (path := tmp_path / "g.txt").write_bytes(lines())
    with pytest.raises(mvpa.InputError, match=r"'cat', 'THE'\. In another case it has 'the'"):
        word_vectors(path, ["dog", "cat", "THE"])
    with pytest.warns(mvpa.AnalysisWarning, match="'cat'"):
        got = word_vectors(path, ["dog", "cat"], missing="nan")
    np.testing.assert_array_equal(got, [VECTORS[6], [np.nan] * 5])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.bin", binary(b"\n")[:-9], "after 6 of its 7 words"),
        ("v.txt", b"a 1 2 3\ndog 1 2", "line 2: 2 numbers, not 3"),
        ("v.vec", b"1 3\ndog 0,5 1,25 2,75\n", "'0,5' is not a number"),
        ("v.txt.gz", gzip.compress(lines())[:-30], "cannot be read"),
        ("cc.bin", (793712314).to_bytes(4, "little") + bytes(60), r"\.vec file"),
        ("v.csv", b"dog,cat\n1,2\nn/a,4\n", "row 3: 'n/a' is not a number"),
        ("v.txt", b"", "empty"),
    ],
    ids=range(7),
)
def test_broken_files_are_explained(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(mvpa.InputError, match=message):
        word_vectors(tmp_path / name, ["dog"])


@pytest.mark.parametrize("name", ["fasttext", "glove", "word2vec"])
def test_metasema_tables(data, name):
    path = data / "metasema" / f"{name}.csv"
    table = pd.read_csv(path).iloc[:, ::-1]
    np.testing.assert_allclose(word_vectors(path, table.columns), table.T)


def test_pictures_are_read_as_a_viewer_shows_them(tmp_path):
    grey = np.arange(0, 240, 4, dtype=np.uint8).reshape(6, 10)
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    sources = [grey, np.zeros((6, 10, 4), np.uint8), tmp_path / "deep.png", grey / 255]
    assert _distinct(sources, "white") == ([0, 1], [0, 1, 0, 0])
    assert (np.asarray(_picture(sources[2], 2, "white")) == grey[..., None]).all()
    assert (np.asarray(_picture(sources[1], 1, (9, 9, 9))) == 9).all()


def test_image_embeddings_explain_what_is_wrong(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(mvpa.InputError, match=r"none\.png"):
        image_embeddings([tmp_path / "none.png"])
    with pytest.raises(mvpa.InputError, match="single picture in a list"):
        image_embeddings(np.zeros((8, 8, 3)))
    with pytest.raises(ImportError, match="extra `images`"):
        image_embeddings([np.zeros((8, 8))])
