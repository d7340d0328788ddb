#include "base/ref.h"

atomic_long ref_live_objects;
