"""`npukube uncordon`."""

from npukube.cli.cordon import parse_switch, switch, switch_parser


def main(arguments: list[str]) -> int:
    parser = switch_parser("uncordon", "Lift a chip's cordon and its isolation, or end a node's maintenance.")
    options = parse_switch(parser, arguments)
    if options.maintenance:
        return switch(parser, options, lambda board: board.end_maintenance())
    return switch(parser, options, lambda board: board.uncordon(options.chip))
