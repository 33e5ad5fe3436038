! The first thread keeps a lock that the second waits for.
program stuck
  use omp_lib
  integer(omp_lock_kind) :: lock
  call omp_init_lock(lock)
  call omp_set_lock(lock)
  !$omp parallel
  if (omp_get_thread_num() == 1) call omp_set_lock(lock)
  !$omp end parallel
  print *, "not stuck"
end program
