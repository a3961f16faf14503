"""Real embeddings, computed from public models on first use."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from .harness import MissingDatasetError, generate_once
from .tables import FloatArray, write_vectors

WORDNET_DIRECTORY = Path("/usr/share/wordnet")  # Debian's wordnet-base.
SENTENCE_MODEL, TOKEN_MODEL = "Xenova/all-MiniLM-L6-v2", "distilbert/distilgpt2"
TRAINING_ROW_COUNT, BATCH_LEN = 100_000, 64


def read_definitions() -> list[str]:
    """Returns the definition of each WordNet synset, without its usage examples."""
    if not WORDNET_DIRECTORY.exists():
        raise MissingDatasetError(WORDNET_DIRECTORY)
    texts = ((WORDNET_DIRECTORY / f"data.{part}").read_text() for part in ("noun", "verb", "adj", "adv"))
    glosses = (line.partition(" | ")[2] for text in texts for line in text.splitlines())
    return [gloss.partition(";")[0].strip() for gloss in glosses if gloss]


def embed_sentences(sentences: list[str]) -> FloatArray:
    """Returns the normalized mean of each sentence's token states."""
    import onnxruntime  # These are slow to import, and needed once.
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(SENTENCE_MODEL, "tokenizer.json"))
    tokenizer.padding = None
    session = onnxruntime.InferenceSession(hf_hub_download(SENTENCE_MODEL, "onnx/model_quantized.onnx"))
    # Sentences of one length form a batch, which then needs no padding.
    by_length: dict[int, dict[int, list[int]]] = {}
    for index, encoding in enumerate(tokenizer.compile().encode_batch(sentences)):
        by_length.setdefault(len(encoding.ids), {})[index] = list(encoding.ids)
    sums: dict[int, FloatArray] = {}
    for group in by_length.values():
        indices = list(group)
        for start in range(0, len(indices), BATCH_LEN):
            batch = indices[start : start + BATCH_LEN]
            tokens = np.array([group[index] for index in batch])
            inputs = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": tokens * 0}
            sums.update(zip(batch, session.run(None, inputs)[0].sum(axis=1), strict=True))
    rows = np.array([sums[index] for index in range(len(sentences))])
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32)


def generate_sentence_embeddings(is_unseen: bool = False) -> Path:
    """Returns a random 100,000 of WordNet's 117,659 definitions, or the others."""
    source = generate_once("sentences.parquet", lambda path: write_vectors(path, embed_sentences(read_definitions())))

    def write(path: Path) -> None:
        table = pq.read_table(source)
        is_selected = np.random.default_rng(0).permutation(len(table)) >= TRAINING_ROW_COUNT
        pq.write_table(table.filter(is_selected == is_unseen), path, row_group_size=10_000)

    return generate_once(f"sentences-{'unseen' if is_unseen else 'training'}.parquet", write)


def generate_token_embeddings() -> Path:
    """Returns a language model's token table, which has hubs and a high intrinsic dimension."""

    def write(path: Path) -> None:
        from huggingface_hub import hf_hub_download
        from safetensors.numpy import load_file

        write_vectors(path, load_file(hf_hub_download(TOKEN_MODEL, "model.safetensors"))["transformer.wte.weight"])

    return generate_once("tokens.parquet", write)
