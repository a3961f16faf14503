// Prints the coordinates, label and score of each window of a file of readings. The file has a
// reading on each line, with commas between its values, and no header.
//
//   isofold_example READINGS           uses the exported model
//   isofold_example READINGS NORMAL    first learns a model from the readings in NORMAL

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "isofold.h"
#include "isofold_model.h"

#define LEARNER_CAPACITY 256
#define LEARNED_STORAGE_LEN 1024

// Stands in for a flash partition. Its element type aligns it.
static uint64_t partition[2048];

static void exit_with_error(const char *subject, const char *message) {
  fprintf(stderr, "error: %s: %s\n", subject, message);
  exit(EXIT_FAILURE);
}

static isofold_status check_status(isofold_status status) {
  if (status < 0) {
    exit_with_error("isofold", isofold_describe_status(status));
  }
  return status;
}

static FILE *open_readings(const char *path) {
  FILE *file = fopen(path, "r");
  if (file == NULL) {
    exit_with_error(path, "cannot open the file");
  }
  return file;
}

// Returns false at the end of the file.
static bool read_reading(FILE *file, float *reading) {
  for (size_t channel = 0; channel < ISOFOLD_MODEL_CHANNEL_COUNT; channel++) {
    const int count = channel == 0 ? fscanf(file, "%f", reading) : fscanf(file, " ,%f", &reading[channel]);
    if (count == EOF && channel == 0) {
      return false;
    }
    if (count != 1) {
      exit_with_error("readings", "a line does not hold one number for each channel");
    }
  }
  return true;
}

static bool write_partition(void *context, const uint8_t *bytes, size_t length) {
  size_t *offset = context;
  if (length > sizeof partition - *offset) {
    return false;
  }
  memcpy((uint8_t *)partition + *offset, bytes, length);
  *offset += length;
  return true;
}

// Fits the first windows of the file at `path`, and writes the model to `partition`.
static void learn_model(const char *path) {
  static isofold_learner learner;
  static float storage[ISOFOLD_LEARNER_STORAGE_LEN(LEARNER_CAPACITY)];
  const isofold_learner_options options = {
      .channel_count = ISOFOLD_MODEL_CHANNEL_COUNT,
      .window_length = ISOFOLD_MODEL_WINDOW_LENGTH,
      .hop = ISOFOLD_MODEL_HOP,
      .capacity = LEARNER_CAPACITY,
      .dims = 2,
      .sample_rate = ISOFOLD_MODEL_SAMPLE_RATE,
  };
  check_status(isofold_learner_open(&learner, &options, storage, sizeof storage / sizeof *storage));

  FILE *file = open_readings(path);
  float reading[ISOFOLD_MODEL_CHANNEL_COUNT];
  isofold_status status = ISOFOLD_STATUS_PENDING;
  while (status == ISOFOLD_STATUS_PENDING && read_reading(file, reading)) {
    status = check_status(isofold_learner_push(&learner, reading, ISOFOLD_MODEL_CHANNEL_COUNT));
  }
  fclose(file);

  while (check_status(isofold_learner_fit_step(&learner)) == ISOFOLD_STATUS_PENDING) {
    // Firmware would feed its watchdog here.
  }
  size_t offset = 0;
  check_status(isofold_learner_write_model(&learner, write_partition, &offset));
}

static void print_predictions(isofold_stream *stream, const char *path) {
  FILE *file = open_readings(path);
  float reading[ISOFOLD_MODEL_CHANNEL_COUNT];
  isofold_prediction prediction;
  while (read_reading(file, reading)) {
    const isofold_status status = isofold_stream_push(stream, reading, ISOFOLD_MODEL_CHANNEL_COUNT, &prediction);
    if (check_status(status) == ISOFOLD_STATUS_OK) {
      for (size_t dim = 0; dim < prediction.dims; dim++) {
        printf("%.9g\t", (double)prediction.coordinates[dim]);
      }
      printf("%.9g\t%s\n", (double)prediction.score, prediction.class_name ? prediction.class_name : "-");
    }
  }
  fclose(file);
}

int main(int argument_count, char **arguments) {
  static isofold_stream stream;
  if (argument_count == 2) {
    static float storage[ISOFOLD_MODEL_STORAGE_LEN];
    check_status(isofold_stream_open(&stream, isofold_model, sizeof isofold_model, storage, ISOFOLD_MODEL_STORAGE_LEN));
  } else if (argument_count == 3) {
    static float storage[LEARNED_STORAGE_LEN];
    learn_model(arguments[2]);
    check_status(isofold_stream_open(&stream, partition, sizeof partition, storage, LEARNED_STORAGE_LEN));
  } else {
    exit_with_error("usage", "isofold_example READINGS [NORMAL]");
  }
  print_predictions(&stream, arguments[1]);
  return EXIT_SUCCESS;
}
