// Prints the label and the anomaly score of each window, and lights the LED on an anomaly.

#include <isofold.h>
#include <isofold_model.h>

static isofold_stream stream;
static float storage[ISOFOLD_MODEL_STORAGE_LEN];

// Replace this with your sensor's driver. It must give the channels, units and sample rate of the
// training data. As written, it parses numbers from the serial line.
static bool read_sensor(float *reading) {
  while (isspace(Serial.peek())) {
    Serial.read();
  }
  if (Serial.available() == 0) {
    return false;
  }
  for (size_t channel = 0; channel < ISOFOLD_MODEL_CHANNEL_COUNT; channel++) {
    reading[channel] = Serial.parseFloat();
  }
  return true;
}

static void show_anomaly(bool is_anomaly) {
#ifdef LED_BUILTIN
  pinMode(LED_BUILTIN, OUTPUT);
  digitalWrite(LED_BUILTIN, is_anomaly ? HIGH : LOW);
#endif
}

void setup() {
  Serial.begin(115200);
  const isofold_status status =
      isofold_stream_open(&stream, isofold_model, sizeof isofold_model, storage, ISOFOLD_MODEL_STORAGE_LEN);
  Serial.println(isofold_describe_status(status));
}

void loop() {
  float reading[ISOFOLD_MODEL_CHANNEL_COUNT];
  if (!read_sensor(reading)) {
    return;
  }
  isofold_prediction prediction;
  const isofold_status status = isofold_stream_push(&stream, reading, ISOFOLD_MODEL_CHANNEL_COUNT, &prediction);
  if (status == ISOFOLD_STATUS_OK) {
    Serial.print(prediction.class_name ? prediction.class_name : "-");
    Serial.print(' ');
    Serial.println(prediction.score);
    show_anomaly(prediction.score > 1.0f);
  } else if (status < 0) {
    Serial.println(isofold_describe_status(status));
  }
}
