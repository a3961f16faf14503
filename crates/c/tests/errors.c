// Checks the model's description, and the status of each kind of invalid call.

#include <assert.h>
#include <math.h>
#include <string.h>

#include "isofold.h"
#include "isofold_model.h"

#define CHANNEL_COUNT ISOFOLD_MODEL_CHANNEL_COUNT
#define CAPACITY 32

static isofold_stream stream;
static float storage[ISOFOLD_MODEL_STORAGE_LEN];
static float reading[CHANNEL_COUNT];
static isofold_prediction prediction;

static isofold_status open_stream(const void *model, size_t max_bytes) {
  return isofold_stream_open(&stream, model, max_bytes, storage, ISOFOLD_MODEL_STORAGE_LEN);
}

// Returns the number of readings until the next prediction.
static size_t count_readings(void) {
  size_t count = 1;
  while (isofold_stream_push(&stream, reading, CHANNEL_COUNT, &prediction) == ISOFOLD_STATUS_PENDING) {
    count++;
  }
  return count;
}

static void check_info(void) {
  isofold_model_info info;
  assert(isofold_get_model_info(isofold_model, sizeof isofold_model, &info) == ISOFOLD_STATUS_OK);
  assert(info.storage_len == ISOFOLD_MODEL_STORAGE_LEN && info.channel_count == CHANNEL_COUNT);
  assert(info.dims == ISOFOLD_MODEL_DIMS && info.class_count == ISOFOLD_MODEL_CLASS_COUNT);
  assert(info.window_length == ISOFOLD_MODEL_WINDOW_LENGTH && info.hop == ISOFOLD_MODEL_HOP);
  assert(info.sample_rate == ISOFOLD_MODEL_SAMPLE_RATE && info.threshold > 0);
  assert(isofold_get_model_info(isofold_model, sizeof isofold_model, NULL) == ISOFOLD_STATUS_INVALID_POINTER);
  assert(strcmp(isofold_describe_status(99), "unknown status") == 0);
}

static void check_open(void) {
  static uint64_t partition[sizeof isofold_model / sizeof *isofold_model + 16];
  assert(isofold_stream_reset(&stream) == ISOFOLD_STATUS_NOT_OPEN);
  memset(partition, 0xff, sizeof partition);
  assert(open_stream(partition, sizeof partition) == ISOFOLD_STATUS_NOT_A_MODEL);
  memcpy(partition, isofold_model, sizeof isofold_model);
  assert(open_stream(partition, sizeof partition) == ISOFOLD_STATUS_OK);
  assert(open_stream(partition, sizeof isofold_model - 8) == ISOFOLD_STATUS_DAMAGED_MODEL);
  assert(isofold_stream_push(&stream, reading, CHANNEL_COUNT, &prediction) == ISOFOLD_STATUS_NOT_OPEN);
  partition[100] ^= 1;
  assert(open_stream(partition, sizeof partition) == ISOFOLD_STATUS_DAMAGED_MODEL);
  memcpy((char *)partition + 1, isofold_model, sizeof isofold_model);
  assert(open_stream((char *)partition + 1, sizeof isofold_model) == ISOFOLD_STATUS_INVALID_POINTER);
  assert(open_stream(NULL, 0) == ISOFOLD_STATUS_INVALID_POINTER);
  assert(isofold_stream_open(&stream, isofold_model, sizeof isofold_model, storage, ISOFOLD_MODEL_STORAGE_LEN - 1) ==
         ISOFOLD_STATUS_STORAGE_TOO_SMALL);
}

static void check_push(void) {
  assert(open_stream(isofold_model, sizeof isofold_model) == ISOFOLD_STATUS_OK);
  assert(strcmp(isofold_stream_get_channel_name(&stream, 1), "ay") == 0);
  assert(isofold_stream_get_class_name(&stream, ISOFOLD_MODEL_CLASS_COUNT) == NULL);
  assert(isofold_stream_push(&stream, reading, 1, &prediction) == ISOFOLD_STATUS_WRONG_CHANNEL_COUNT);
  assert(isofold_stream_push(&stream, reading, CHANNEL_COUNT, NULL) == ISOFOLD_STATUS_INVALID_POINTER);
  reading[0] = NAN;
  assert(isofold_stream_push(&stream, reading, CHANNEL_COUNT, &prediction) == ISOFOLD_STATUS_INVALID_READING);
  reading[0] = 0;
  assert(count_readings() == ISOFOLD_MODEL_WINDOW_LENGTH);
  assert(count_readings() == ISOFOLD_MODEL_HOP);
  assert(prediction.class_name == isofold_stream_get_class_name(&stream, (size_t)prediction.label));
  assert(isofold_stream_reset(&stream) == ISOFOLD_STATUS_OK);
  assert(count_readings() == ISOFOLD_MODEL_WINDOW_LENGTH);
}

static bool count_bytes(void *context, const uint8_t *bytes, size_t length) {
  (void)bytes;
  if (context != NULL) {
    *(size_t *)context += length;
  }
  return context != NULL;
}

static void check_learner(void) {
  static isofold_learner learner;
  static float learner_storage[ISOFOLD_LEARNER_STORAGE_LEN(CAPACITY)];
  const size_t storage_len = ISOFOLD_LEARNER_STORAGE_LEN(CAPACITY);
  isofold_learner_options options = {CHANNEL_COUNT, 8, 2, SIZE_MAX, 2, 0};
  assert(isofold_learner_open(&learner, &options, learner_storage, storage_len) == ISOFOLD_STATUS_INVALID_OPTIONS);
  options.capacity = CAPACITY;
  assert(isofold_learner_open(&learner, &options, learner_storage, 9) == ISOFOLD_STATUS_STORAGE_TOO_SMALL);
  assert(isofold_learner_open(&learner, &options, learner_storage, storage_len) == ISOFOLD_STATUS_OK);
  assert(isofold_learner_fit_step(&learner) == ISOFOLD_STATUS_TOO_FEW_WINDOWS);
  assert(isofold_learner_write_model(&learner, count_bytes, NULL) == ISOFOLD_STATUS_NOT_FITTED);

  assert(isofold_learner_push(&learner, reading, CHANNEL_COUNT) == ISOFOLD_STATUS_PENDING);
  assert(isofold_learner_reset_window(&learner) == ISOFOLD_STATUS_OK);
  size_t count = 1;
  while (isofold_learner_push(&learner, reading, CHANNEL_COUNT) == ISOFOLD_STATUS_PENDING) {
    reading[0] = (float)count++;
  }
  assert(count == options.window_length + (CAPACITY - 1) * options.hop);
  assert(isofold_learner_push(&learner, reading, CHANNEL_COUNT) == ISOFOLD_STATUS_FULL);
  while (isofold_learner_fit_step(&learner) == ISOFOLD_STATUS_PENDING) {
  }
  assert(isofold_learner_write_model(&learner, count_bytes, NULL) == ISOFOLD_STATUS_WRITE_FAILED);
  count = 0;
  assert(isofold_learner_write_model(&learner, count_bytes, &count) == ISOFOLD_STATUS_OK);
  assert(count > 0 && count == isofold_learner_get_model_bytes(&learner));
}

int main(void) {
  check_info();
  check_open();
  check_push();
  check_learner();
  return 0;
}
