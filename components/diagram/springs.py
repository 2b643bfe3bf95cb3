"""A program: reads a graph and some (engine, seed) pairs as JSON, and prints Graphviz's positions for each.

It is a process of its own because sfdp's result depends on what ran before it, and it holds the GIL.
"""

import json
import sys

import pygraphviz


def positions(count: int, edges: list[list[int]], engine: str, seed: int) -> list[list[float]]:
    graph = pygraphviz.AGraph(start=seed, overlap="scale", splines="none")
    graph.add_nodes_from(range(count), shape="point", label="")
    graph.add_edges_from(edges)
    graph.layout(engine)
    return [list(map(float, graph.get_node(node).attr["pos"].split(","))) for node in range(count)]


if __name__ == "__main__":
    nodes, joins, tries = json.load(sys.stdin)
    json.dump([positions(nodes, joins, *each) for each in tries], sys.stdout)
