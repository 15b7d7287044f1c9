"""`python -m benchmarks`."""

import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from pathlib import Path

import benchmarks
from benchmarks import (
    ROOT,
    BenchmarkError,
    accuracy,
    apply,
    bandwidth,
    calibration,
    cluster,
    consensus,
    decoding,
    explanations,
    features,
    feedback,
    galaxc,
    learning_curve,
    matrix,
    media,
    networks,
    new_tags,
    noise,
    pretrain,
    published,
    reading,
    release,
    retraining,
    scale,
    service,
    sites,
    sources,
    speech,
    synonyms,
    yeast,
)
from benchmarks.report import machine

COMMANDS = {
    "matrix": matrix,
    "scale": scale,
    "cluster": cluster,
    "bandwidth": bandwidth,
    "features": features,
    "accuracy": accuracy,
    "release": release,
    "apply": apply,
    "sites": sites,
    "learning-curve": learning_curve,
    "sources": sources,
    "published": published,
    "galaxc": galaxc,
    "networks": networks,
    "media": media,
    "speech": speech,
    "decoding": decoding,
    "new-tags": new_tags,
    "noise": noise,
    "calibration": calibration,
    "yeast": yeast,
    "explanations": explanations,
    "reading": reading,
    "feedback": feedback,
    "retraining": retraining,
    "service": service,
    "synonyms": synonyms,
    "consensus": consensus,
    "pretrain": pretrain,
}


def parse(arguments: list[str]) -> Namespace:
    parser = ArgumentParser(
        "python -m benchmarks", description=benchmarks.__doc__, formatter_class=RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=module.__doc__.splitlines()[0],
            description=module.__doc__,
            formatter_class=RawDescriptionHelpFormatter,
        )
        command.set_defaults(run=module.run)
        module.add_options(command)
        _add_shared_options(command)
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments = ["matrix", *arguments]
    options = parser.parse_args(arguments)
    if options.threads < 1:
        parser.error("--threads must be 1 or more")
    return options


def _add_shared_options(command: ArgumentParser) -> None:
    command.add_argument("--threads", type=int, default=2, help="for every library (default: 2)")
    command.add_argument(
        "--characters", action="store_true", help="give scikit-learn character 1-2-grams, as Chinese needs"
    )
    for name, default, meaning in (
        ("--data", "../shared/data", "a folder of data sets"),
        ("--peers", "build/peers", "the peers' virtual environment, made if need be"),
        ("--cache", "build/matrices", "where TF-IDF matrices are kept"),
    ):
        command.add_argument(
            name,
            type=lambda path: Path(path).resolve(),
            default=str(ROOT / default),
            metavar="FOLDER",
            help=f"{meaning} (default: {default})",
        )


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    try:
        # Each is printed as it is ready, so that a late failure loses no figures.
        for section in options.run(options):
            print(section, end="\n\n", flush=True)
    except BenchmarkError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(machine(options.threads))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
