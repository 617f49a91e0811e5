// SDT probes with every form of operand, written out so that no compiler chooses another.
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short test_guarded_semaphore;
long table[4] = {10, 11, 12, 13};
__thread int local = 77;
double real = 2.5;

#define NOTE(name, code, addresses, operands)                           \
  code "\n.pushsection .note.stapsdt, \"\", @note\n.balign 4\n"         \
       ".4byte 8, 3f - 2f, 3\n.asciz \"stapsdt\"\n2: .8byte " addresses \
       "\n.asciz \"test\", \"" name "\", \"" operands "\"\n3: .balign 4\n.popsection\n"
#define PROBE(name, code, operands) NOTE(name, code, "1b, 0, 0", operands)

// clang-format off
void forms(void);
__asm__(".text\nforms:\n"
        "mov $-5, %rdi\n mov $0x1234, %eax\n lea table(%rip), %rsi\n mov $2, %ecx\n"
        "mov %rsi, %r8\n shr $3, %r8\n push $42\n movsd real(%rip), %xmm0\n movq %xmm0, %rdx\n"
        PROBE("registers", "1: nop", "-4@%edi 4@%edi -1@%dil 1@%ah 2@%ax %rdi 4@$5 -8@$-0x10")
        PROBE("memory", "1: nop", "8@(%rsp) 8@8(%rsi) 8@-8(%rsi,%rcx,8) 8@24(,%r8,8) 16@(%rsi)")
        PROBE("symbols", "1: nop", "8@table(%rip) 8@16+table(%rip) 8@table+24(%rip) -4@%fs:local@tpoff")
        PROBE("reals", "1: nop", "8f@real(%rip) 8f@%rdx 8f@%xmm0")
        PROBE("broken", "1: nop", "8@(%rcx) 8@absent(%rip) 4@%eax")
        PROBE("many", "1: nop", "1@$1 1@$2 1@$3 1@$4 1@$5 1@$6 1@$7 1@$8 1@$9 1@$10 1@$11 1@$12 1@$13 1@$14")
        PROBE("none", "1: .byte 0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0", ":")
        PROBE("folded1", "1: nop", "1@$1") PROBE("folded2", "", "1@$2") PROBE("folded3", "", "1@$3")
        PROBE("folded4", "", "1@$4") PROBE("folded5", "", "1@$5")
        NOTE("moved", "1: nop", "1b + 4096, _.stapsdt.base + 4096, 0", "4@%eax")
        "pop %rax\n ret\n");

// clang-format on

int main(void) {
  forms();
  if (test_guarded_semaphore != 0) STAP_PROBE2(test, guarded, "text", table[1]);
  printf("%d\n", test_guarded_semaphore);
}
