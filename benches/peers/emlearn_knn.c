// Prints the instructions of emlearn's kNN for each query, on QEMU's mps2-an386 with -icount shift=10.

#include <stdio.h>

#include "knn_model.h"

// An instruction takes 1024 ns, and SysTick counts down every 40.
#define INSTRUCTION_NS 1024u
#define TICK_NS 40u
#define MAX_TICKS 0xffffffu
#define SYSTICK ((volatile uint32_t *)0xe000e010u)

enum { CONTROL, RELOAD, CURRENT };
enum { ENABLE_WITH_CPU_CLOCK = 5, HAS_WRAPPED = 1 << 16 };

int main(void) {
  static EmlNeighborsDistanceItem distances[sizeof model_labels / sizeof *model_labels];
  SYSTICK[RELOAD] = MAX_TICKS;
  SYSTICK[CONTROL] = ENABLE_WITH_CPU_CLOCK;
  for (size_t index = 0; index < sizeof queries / sizeof *queries; index++) {
    int16_t label;
    SYSTICK[CURRENT] = 0;
    const EmlError error =
        eml_neighbors_predict(&model, queries[index], model.n_features, distances, model.n_items, &label);
    const uint32_t tick_count = MAX_TICKS - SYSTICK[CURRENT];
    if (error != EmlOk || (SYSTICK[CONTROL] & HAS_WRAPPED)) {
      return 1;
    }
    printf("%lu\n", (unsigned long)(tick_count * TICK_NS / INSTRUCTION_NS));
  }
  return 0;
}
