foreach(transport IN ITEMS shm tcp ucx verbs)
  add_subdirectory(${transport})
endforeach()
