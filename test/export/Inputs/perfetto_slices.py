"""Reads protoc's text of a Perfetto trace as Perfetto would, and prints a line for each slice."""

import ast
import collections
import sys


def parse(lines):
    message = collections.defaultdict(list)
    for line in lines:
        line = line.strip()
        if line == "}":
            break
        key, _, value = line.partition(" ")
        assert not key[0].isdigit(), f"unknown field: {line}"
        if value == "{":
            value = parse(lines)
        elif value.startswith('"'):
            value = ast.literal_eval("b" + value).decode()
        message[key.rstrip(":")].append(value)
    return message


def arguments(annotations, names):
    shown = []
    for annotation in annotations:
        (kind,) = annotation.keys() - {"name_iid"}
        value = annotation[kind]
        text = "{" + arguments(value, names) + "}" if kind == "dict_entries" else value[0]
        shown.append(f"{names[annotation['name_iid'][0]]}={text}")
    return ", ".join(shown)


packets = parse(iter(sys.stdin))["packet"]
assert packets[0]["sequence_flags"] == ["1"]
interned = collections.defaultdict(dict)
tracks = {}
events = []
for packet in packets:
    assert packet["trusted_packet_sequence_id"] == ["1"]
    for data in packet["interned_data"]:
        for table, entries in data.items():
            for entry in entries:
                assert entry["iid"][0] not in interned[table]
                interned[table][entry["iid"][0]] = (entry["name"] or entry["file_name"])[0]
    for track in packet["track_descriptor"]:
        assert all(parent in tracks for parent in track["parent_uuid"])
        owner = (track["thread"] or track["process"] or [track])[0]
        tracks[track["uuid"][0]] = (owner["thread_name"] + owner["process_name"] + owner["name"])[0]
    for event in packet["track_event"]:
        assert packet["sequence_flags"] == ["2"] and event["track_uuid"][0] in tracks
        assert all(iid in interned["event_categories"] for iid in event["category_iids"])
        assert all(iid in interned["source_locations"] for iid in event["source_location_iid"])
        name = event["name"] + [interned["event_names"][iid] for iid in event["name_iid"]]
        values = arguments(event["debug_annotations"], interned["debug_annotation_names"])
        events.append((int(packet["timestamp"][0]), event, name, values))

stacks = collections.defaultdict(list)
for time, event, name, values in sorted(events, key=lambda item: item[0]):
    track = event["track_uuid"][0]
    stack = stacks[track]
    if event["type"] != ["TYPE_SLICE_END"]:
        stack.append((name[0], values, time))
    if event["type"] != ["TYPE_SLICE_BEGIN"]:
        path = "/".join(open_name for open_name, _, _ in stack)
        _, first_values, begin = stack.pop()
        last_values = values if event["type"] == ["TYPE_SLICE_END"] else ""
        print(f"{tracks[track]}: {path}({first_values}) [{last_values}] {time - begin} ns")
assert not any(stacks.values()), "a slice has no end"
