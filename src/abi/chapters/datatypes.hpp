// What the entry points of api/functions/datatypes.txt use.
#pragma once

#include "abi/entry.hpp"
