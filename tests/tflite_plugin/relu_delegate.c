/* An external delegate that takes float RELU and nothing else. Its option `floor` replaces zero, to make it wrong.
 * Its option `open` names a file to hold, as a driver holds its device. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tflite_abi.h"

enum { RELU = 19 };

typedef struct {
  Delegate delegate;
  float floor;
  int file;
} Relu;

static void *init(Context *context, const char *params, size_t size) { return ((DelegateParams *)params)->delegate; }

static int invoke(Context *context, Node *node) {
  const Tensor *x = &context->tensors[node->inputs->data[0]], *y = &context->tensors[node->outputs->data[0]];
  for (size_t i = 0; i < x->bytes / sizeof(float); i++) {
    float value = ((float *)x->data)[i];
    ((float *)y->data)[i] = value < 0 ? ((Relu *)node->user_data)->floor : value;
  }
  return OK;
}

static int wanted(Context *context, Node *node, Registration *registration) {
  return registration->builtin_code == RELU && context->tensors[node->inputs->data[0]].type == FLOAT32;
}

static int prepare(Context *context, Delegate *delegate) {
  return claim_nodes(context, delegate, (Registration){.init = init, .invoke = invoke, .custom_name = "Relu"}, wanted);
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void (*report)(const char *)) {
  Relu relu = {.delegate = {.prepare = prepare, .flags = ALLOW_DYNAMIC_TENSORS}, .file = -1};
  for (size_t i = 0; i < count; i++) {
    if (!strcmp(keys[i], "floor")) {
      relu.floor = atof(values[i]);
    } else if (!strcmp(keys[i], "open")) {
      relu.file = open(values[i], O_RDONLY);
    } else {
      report("no such option");
      return NULL;
    }
  }
  return memcpy(malloc(sizeof relu), &relu, sizeof relu);
}

void tflite_plugin_destroy_delegate(Relu *relu) {
  if (relu && relu->file >= 0) close(relu->file);
  free(relu);
}

#ifndef UNDECLARED
const char *conformance_device_kind(void) { return "simulator"; }
#endif
