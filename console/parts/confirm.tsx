import type { ComponentChildren, JSX } from 'preact';
import { useId, useRef } from 'preact/hooks';

interface ConfirmProps {
  readonly label: string;
  readonly question: string;
  readonly children: ComponentChildren;
  readonly isFinal?: boolean;
  readonly disabled?: boolean;
  onConfirm(): void;
}

/** A button that asks first. Cancel has the focus, so a second Enter does no harm. */
export function Confirm({ label, question, children, isFinal, disabled, onConfirm }: ConfirmProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const confirm = (): void => {
    dialog.current?.close();
    onConfirm();
  };
  return (
    <>
      <button type="button" aria-disabled={disabled} onClick={() => disabled || dialog.current?.showModal()}>
        {label}
      </button>
      <dialog ref={dialog} aria-labelledby={id}>
        <h2 id={id}>{question}</h2>
        <p>{children}</p>
        <div class="actions">
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button type="button" class={isFinal ? 'danger' : 'primary'} onClick={confirm}>
            {label}
          </button>
        </div>
      </dialog>
    </>
  );
}
