// Declares what the example sketch uses of the Arduino core, so that it can be type-checked.

#include <ctype.h>

#define LED_BUILTIN 13
enum { LOW, HIGH, OUTPUT };

void pinMode(int pin, int mode);
void digitalWrite(int pin, int level);

extern struct SerialPort {
  void begin(long baud_rate);
  int available();
  int peek();
  int read();
  float parseFloat();
  template <class T> void print(T value);
  template <class T> void println(T value);
} Serial;
