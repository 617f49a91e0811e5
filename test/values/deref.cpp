// RUN: %cxx -O2 %s -o %t
// RUN: %capture --deref none -- %t && %events | FileCheck %s --check-prefix=NONE
// RUN: %capture -- %t && %events | FileCheck %s --check-prefix=DEFAULT
// RUN: %capture --deref all -- %t && %events | FileCheck %s --check-prefix=ALL

#include <cstring>

#define KEEP __attribute__((noinline))

volatile int sink;

struct Node {
  KEEP void Visit(const Node& other, const char* literal, const char* text, char* buffer) {
    sink = 1;
  }
  int id;
  Node* next;
};

KEEP void Wild(const Node& node, Node* pointer, volatile int& device) { sink = 2; }

int main() {
  auto* ring = new Node{1, nullptr};
  ring->next = ring;
  char* heap = strdup("heap");
  ring->Visit(*ring, "literal", heap, heap);
  // NONE:    this=[[RING:0x[0-9a-f]+]], other=<not followed [[RING]]>, literal="literal",
  // NONE-SAME: text=<not followed [[HEAP:0x[0-9a-f]+]]>, buffer=[[HEAP]]{{$}}
  // DEFAULT: this=[[RING:0x[0-9a-f]+]], other={id=1, next=[[RING]]}, literal="literal",
  // DEFAULT-SAME: text="heap", buffer=0x
  // ALL:     this=[[RING:0x[0-9a-f]+]]->{id=1, next=[[RING]]->{id=1, next=[[RING]]}},
  // ALL-SAME: text="heap", buffer="heap"

  Node* volatile wild = reinterpret_cast<Node*>(16);
  Wild(*wild, wild, sink);
  // DEFAULT: node=<unreadable 0x10>, pointer=0x10, device=0x
  // ALL:     node=<unreadable 0x10>, pointer={{.*}}<unreadable 0x10>, device=0x
}
