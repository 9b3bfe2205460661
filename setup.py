from pathlib import Path

from setuptools import find_packages, setup

HYDRATE = ["tweepy>=4.17"]

setup(
    name="poikeras",
    description="Classify social-media posts from their text and photos, and ship to TF Serving.",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.14",
    packages=find_packages(include=["poikeras", "poikeras.*", "pan2018"]),
    package_data={
        "poikeras": ["py.typed", "analysis/*.html", "data/*.csv"],
        "pan2018": ["py.typed", "*.html"],
    },
    entry_points={"console_scripts": ["poikeras = poikeras.cli:main"]},
    install_requires=[
        "tensorflow>=2.22,<2.23",
        "tensorflow-text>=2.22,<2.23",
        "tensorflow-serving-api>=2.22,<2.23",
        "keras>=3.16,<3.17",
        "keras-hub>=0.34.1,<0.35",
        "ai-edge-litert>=2.5,<3",
        "emoji>=2.14",
        "filelock>=3.16",
        "grpcio>=1.60",
        "httpx2!=2.19.0",  # It fails to connect under a very long HF_HUB_ETAG_TIMEOUT.
        "huggingface-hub>=1.0",
        "jinja2>=3.1",
        "matplotlib>=3.9",
        "numpy>=2,<2.6",  # TensorFlow 2.22 fails to import under 2.6.
        "openpyxl>=3.1",
        "pandas>=2.2",
        "pillow>=11",
        "pillow-heif>=1",
        "platformdirs>=4",
        "proto-plus>=1.29",
        "py3langid>=0.4",
        "pyarrow>=17",
        "requests>=2.32",
        "rich>=13",
        "safetensors>=0.4",
        "scikit-learn>=1.10",
        "scipy>=1.13",
        "stopwordsiso>=0.7",
        "tenacity>=9.1",  # The extra `dataflow` admits no later one.
        "threadpoolctl>=3",
        "tokenizers<1",  # keras-hub's byte-pair tokenizers use the API from before 1.0.
        "typer>=0.16",
        "urllib3>=2.2",
        "webencodings>=0.5.1",
    ],
    extras_require={
        "beam": ["apache-beam>=2.79"],
        "dataflow": ["apache-beam[gcp]>=2.79"],
        "gpu": ["tensorflow[and-cuda]"],
        "hydrate": HYDRATE,
        "test": [
            *HYDRATE,
            "apache-beam>=2.79",
            "cryptography",
            "hypothesis",
            "jax",
            "mypy",
            "pytest",
            "pytest-xdist",
            "pyyaml",
            "ruff",
        ],
    },
)
