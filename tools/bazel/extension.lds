/* An extension exports its entry point alone, so that its C++ symbols never
   bind to those of a framework in the same process. */
{
  global: PyInit_*;
  local: *;
};
