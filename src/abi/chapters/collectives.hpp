// What the entry points of api/functions/collectives.txt use.
#pragma once

#include "abi/entry.hpp"
