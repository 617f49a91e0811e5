import shutil
import sys
from pathlib import Path

from sessions import enter, refused
from stm import converted_packets, data_packets

enter(sys.argv[1])
for name, count in [("stm_only-2", 153), ("stm-issue-27", 137), ("stm_only-juno", 41)]:
    snapshot = Path(sys.argv[2]) / name
    expected = list(data_packets((snapshot / "expected.txt").read_text()))
    assert len(expected) == count
    assert converted_packets(snapshot) == expected, name
    # Its framing and its trace id can be found out.
    assert converted_packets(next(snapshot.glob("*.bin"))) == expected, name
    assert "has no record of Weft's; --packets" in refused("stm", "convert", snapshot)

    # As a debugger on Windows saves it.
    shutil.copytree(snapshot, name, copy_function=shutil.copyfile)
    for ini in Path(name).glob("*.ini"):
        ini.write_bytes(b"\xef\xbb\xbf" + ini.read_bytes().replace(b"\n", b"\r\n"))
    assert converted_packets(name) == expected, name
