/* A stand-in for libedgetpu: its exported functions, and a delegate that claims `edgetpu-custom-op`.
 * The devices themselves are in chip.py, which runs in the Python that loaded this library. */
#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x03070000
#include <Python.h>
#include <string.h>

#include "tflite_abi.h"

typedef struct {
  int type;
  const char *path;
} Device;

/* A function of chip.py. The caller holds the GIL. */
static PyObject *chip(const char *name) {
  static PyObject *functions;
  if (!functions) functions = PyObject_CallMethod(PyImport_ImportModule("runpy"), "run_path", "s", CHIP_SOURCE);
  if (!functions) {
    PyErr_Print();
    abort();
  }
  return PyDict_GetItemString(functions, name);
}

/* Passes a pending Python exception on to the runtime. */
static int status(Context *context, const char *prefix) {
  if (!PyErr_Occurred()) return OK;
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  context->report_error(context, "%s %s", prefix, PyBytes_AsString(PyUnicode_AsUTF8String(PyObject_Str(error))));
  return FAILED;
}

static PyObject *buffers(Context *context, Ints *tensors) {
  PyObject *list = PyList_New(tensors->size);
  for (int i = 0; i < tensors->size; i++) {
    Tensor *tensor = &context->tensors[tensors->data[i]];
    PyList_SetItem(list, i, Py_BuildValue("Kn", (unsigned long long)tensor->data, (Py_ssize_t)tensor->bytes));
  }
  return list;
}

typedef struct {
  PyObject *executable;
  Ints *inputs, *outputs; /* in the custom operator's order, which the delegate's node does not keep */
} Kernel;

static void *init(Context *context, const char *params, size_t size) {
  Node *node = replaced_node(context, params);
  Kernel *kernel = malloc(sizeof *kernel);
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *device = ((DelegateParams *)params)->delegate->data;
  PyObject *executable = PyObject_CallMethod(device, "load", "y#", node->custom_data, (Py_ssize_t)node->custom_size);
  *kernel = (Kernel){executable, node->inputs, node->outputs};
  status(context, "Failed to prepare for TPU.");
  PyGILState_Release(gil);
  return kernel;
}

static void release(Context *context, void *kernel) {
  PyGILState_STATE gil = PyGILState_Ensure();
  Py_DecRef(((Kernel *)kernel)->executable);
  PyGILState_Release(gil);
  free(kernel);
}

static int prepare(Context *context, Node *node) { return ((Kernel *)node->user_data)->executable ? OK : FAILED; }

static int invoke(Context *context, Node *node) {
  Kernel *kernel = node->user_data;
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *inputs = buffers(context, kernel->inputs), *outputs = buffers(context, kernel->outputs);
  Py_DecRef(PyObject_CallFunction(kernel->executable, "NN", inputs, outputs));
  int result = status(context, "Failed to execute request.");
  PyGILState_Release(gil);
  return result;
}

static int wanted(Context *context, Node *node, Registration *registration) {
  return registration->custom_name && !strcmp(registration->custom_name, "edgetpu-custom-op");
}

static int apply(Context *context, Delegate *delegate) {
  Registration kernel = {init, release, prepare, invoke, .custom_name = "EdgeTpuDelegateForCustomOp", .version = 1};
  return claim_nodes(context, delegate, kernel, wanted);
}

/* Like the real one, it gives no reason for a failure. The runtime calls it with the GIL held. */
Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void (*report)(const char *)) {
  PyObject *options = PyDict_New();
  for (size_t i = 0; i < count; i++) PyDict_SetItemString(options, keys[i], PyUnicode_FromString(values[i]));
  PyObject *device = PyObject_CallFunction(chip("Device"), "N", options);
  PyErr_Clear();
  if (!device) return NULL;
  Delegate delegate = {.data = device, .prepare = apply, .flags = ALLOW_DYNAMIC_TENSORS};
  return memcpy(malloc(sizeof delegate), &delegate, sizeof delegate);
}

void tflite_plugin_destroy_delegate(Delegate *delegate) {
  if (delegate) Py_DecRef(delegate->data);
  free(delegate);
}

Device *edgetpu_list_devices(size_t *count) {
  PyGILState_STATE gil = PyGILState_Ensure();
  PyObject *found = PyObject_CallObject(chip("attached"), NULL);
  *count = PyList_Size(found);
  Device *devices = *count ? calloc(*count + 1, sizeof *devices) : NULL;
  for (size_t i = 0; i < *count; i++) {
    PyArg_ParseTuple(PyList_GetItem(found, i), "is", &devices[i].type, &devices[i].path);
    devices[i].path = strdup(devices[i].path);
  }
  Py_DecRef(found);
  PyGILState_Release(gil);
  return devices;
}

void edgetpu_free_devices(Device *devices) {
  for (Device *device = devices; device && device->path; device++) free((void *)device->path);
  free(devices);
}

const char *edgetpu_version(void) { return "BuildLabel(simulator), RuntimeVersion(14)"; }

const char *conformance_device_kind(void) { return "simulator"; }
