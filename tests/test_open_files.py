"""`save` and `load` with a file that the caller has opened."""

import gzip
import io
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import akpca
from akpca._persistence import model_file

X = np.random.default_rng(0).normal(size=(30, 3))


@pytest.fixture
def model():
    return akpca.KernelPCA(2, kernel="rbf").fit(X)


def assert_same(loaded, model):
    assert_array_equal(loaded.transform(X), model.transform(X))


@pytest.mark.parametrize(
    "make", [io.BytesIO, tempfile.NamedTemporaryFile, tempfile.SpooledTemporaryFile]
)
def test_a_file_is_used_from_where_it_stands_and_left_open(make, model):
    with make() as file:
        file.write(b"preamble")
        akpca.save(model, file)
        with pytest.raises(ValueError, match=r"seek\(0\)"):
            akpca.load(file)
        file.seek(len(b"preamble"))
        assert_same(akpca.load(file), model)
        assert not file.closed


def test_it_is_the_same_format_as_a_named_file(model, tmp_path):
    with (tmp_path / "model").open("wb") as file:
        akpca.save(model, file)
        assert_same(akpca.load(tmp_path / "model"), model)
    with gzip.open(tmp_path / "model.gz", "wb") as file:
        akpca.save(model, file)
    with gzip.open(tmp_path / "model.gz") as file:
        assert_same(akpca.load(file), model)


def test_a_pipe_cannot_seek(model):
    def send():
        with os.fdopen(writer, "wb", buffering=0) as file:
            akpca.save(model, file)

    reader, writer = os.pipe()
    with ThreadPoolExecutor(1) as pool, os.fdopen(reader, "rb", buffering=0) as file:
        pool.submit(send)
        assert_same(akpca.load(file), model)


def test_a_file_that_takes_a_little_at_a_time(model):
    class Trickle(io.RawIOBase):
        def writable(self):
            return True

        def write(self, data):
            return taken.write(data[:100])

    taken = io.BytesIO()
    akpca.save(model, Trickle())
    assert_same(akpca.load(io.BytesIO(taken.getvalue())), model)


@pytest.mark.parametrize("make", [io.StringIO, lambda: tempfile.NamedTemporaryFile("w+")])  # noqa: SIM115
def test_a_text_file_is_refused(make, model):
    with make() as file:
        with pytest.raises(TypeError, match=r"text mode.*'wb'"):
            akpca.save(model, file)
        with pytest.raises(TypeError, match=r"text mode.*'rb'"):
            akpca.load(file)


def test_what_is_no_single_model_is_refused(model, monkeypatch):
    akpca.save(model, file := io.BytesIO())
    content = file.getvalue()
    with pytest.raises(ValueError, match="several models"):
        akpca.load(io.BytesIO(content * 2))
    with pytest.raises(ValueError, match="The open file is truncated"):
        akpca.load(io.BytesIO(content[:-50]))
    with pytest.raises(TypeError, match=r"got bytes.*BytesIO"):
        akpca.load(content)
    with pytest.raises(ValueError, match="not open to write"):
        akpca.save(model, io.BufferedReader(file))
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", 100)
    with pytest.raises(ValueError, match="longer than a model file can be"):
        akpca.load(io.BytesIO(content))
