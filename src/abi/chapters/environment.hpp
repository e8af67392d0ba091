// What the entry points of api/functions/environment.txt use.
#pragma once

#include "abi/entry.hpp"
