// What the entry points of api/functions/point_to_point.txt use.
#pragma once

#include "abi/entry.hpp"
