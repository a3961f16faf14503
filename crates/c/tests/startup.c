// Boots a program on QEMU's mps2-an386. Newlib's start-up code does the rest, by semihosting.

#include <stdint.h>

#define STACK_TOP 0x20400000u
#define CPACR_ADDRESS 0xe000ed88u
#define CPACR_FPU_ACCESS (0xfu << 20)

extern void _start(void);

static void handle_reset(void) {
  *(volatile uint32_t *)CPACR_ADDRESS |= CPACR_FPU_ACCESS;
  __asm__ volatile("dsb\n isb");
  _start();
}

// It has no fault handlers, so a fault locks the processor up, which stops QEMU.
__attribute__((section(".vectors"), used)) const struct {
  uintptr_t stack_top;
  void (*reset)(void);
} vector_table = {STACK_TOP, handle_reset};
