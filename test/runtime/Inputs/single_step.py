import gdb


def names():
    frame = gdb.newest_frame()
    while frame is not None:
        yield frame.name()
        frame = frame.older()


gdb.execute("break *add")
gdb.execute("run")
seen = set()
while (stack := list(names())) != ["main"]:
    assert stack[-2:] == ["add", "main"], stack
    seen.add(stack[0])
    gdb.execute("stepi", to_string=True)
assert "weft_record" in seen
print("stepped through the runtime")
gdb.execute("continue")
